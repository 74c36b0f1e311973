"""The deformable attention of Hugging Face's transformers."""
