"""`gpurt validate`: small cases that are run on the device, checked and measured."""
