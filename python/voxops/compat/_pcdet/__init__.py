"""OpenPCDet's compiled extensions. Each is named as its folder of `pcdet/ops` is."""
