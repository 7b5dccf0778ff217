"""Cross-validated decoding of classes and vectors, with permutation tests."""
