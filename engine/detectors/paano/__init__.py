"""PaAno (Park and Kang, ICLR 2026): patch embeddings scored against a memory bank."""
