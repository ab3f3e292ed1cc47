"""AWX cannot run here. These are its real modules, credential injectors and engine, around a stand-in for its API."""
