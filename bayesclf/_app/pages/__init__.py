"""What the HTML pages share: their blocks, their wording of numbers, and their look."""
