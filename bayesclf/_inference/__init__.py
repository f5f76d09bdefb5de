"""One module for each way of getting from a model and data to a posterior."""
