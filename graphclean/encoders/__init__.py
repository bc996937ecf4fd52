"""Encoders: texts, images and matrices to embeddings."""
