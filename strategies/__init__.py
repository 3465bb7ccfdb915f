"""One server strategy a file, written against the same public interface as a plug-in."""
