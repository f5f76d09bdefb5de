"""The models. Each builds its PyMC model and scores rows in NumPy."""
