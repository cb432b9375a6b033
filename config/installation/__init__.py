"""What all the machines of one installation must agree on."""
