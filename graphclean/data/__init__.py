"""Tables, image folders, and labels in and out."""
