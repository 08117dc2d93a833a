"""One module for each wrapped R package. Their public paths are `rbridge.mgcv` and so on."""
