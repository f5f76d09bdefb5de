"""What a posterior says of rows: probabilities, their draws, simulations and novelty."""
