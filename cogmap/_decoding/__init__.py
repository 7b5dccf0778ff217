"""Cross-validated decoding of classes and vectors, with permutation tests."""

from cogmap._decoding._api import decode, decode_over_time, decode_vectors

__all__ = ["decode", "decode_over_time", "decode_vectors"]
