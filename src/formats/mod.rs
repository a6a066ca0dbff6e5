//! Draws and data, to and from files.
