"""The papers' methods and studies, as searches that start together and are read together."""
