//! Gemini, Bedrock and Vertex: rows, misses and asides.
