"""Object detection: fitting SSDLite to a dataset, training it, and scoring its boxes."""
