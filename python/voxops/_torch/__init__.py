"""Registration with PyTorch. Operators call `library.define`, which uses the other modules."""
