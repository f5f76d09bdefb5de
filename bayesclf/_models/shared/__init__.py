"""Parts from which several families of models are put together."""
