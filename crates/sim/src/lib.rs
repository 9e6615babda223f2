//! A simulated LLM provider with a real prefix cache.
