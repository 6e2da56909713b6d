"""The experiments of Xing, Shah and others, repeated on Finefield's own fuel cell. See docs/paper.md."""
