"""The dialects and ops that xDSL lacks, builders, and the verifier."""
