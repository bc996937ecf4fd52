"""DualGraph: its layers, its module, and the method that drives them."""
