"""Templates, the stylesheet and scripts."""
