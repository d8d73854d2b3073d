//! Baton's shared vocabulary.
