"""What is proven beside what is measured. See docs/theory.md."""
