"""The methods that DualGraph is compared with, one short file each."""
