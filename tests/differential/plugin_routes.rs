//! Pi and OpenCode on the clouds, Gemini and Copilot.
