"""Vulkan and Kompute behind one interface. Nothing else imports those libraries."""
