"""The classes that users call. Other packages reach their fits through `access` alone."""
