"""The figures by which a fitted classifier is judged on new rows. Nothing here refits it."""
