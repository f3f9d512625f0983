"""Problems from operations research."""
