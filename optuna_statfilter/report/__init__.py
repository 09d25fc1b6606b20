"""Read any sampler's study and say what it shows. The sampler never imports this."""
