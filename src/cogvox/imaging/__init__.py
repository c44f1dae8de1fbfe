"""Voxel grids, smoothing, regions and image quality."""
