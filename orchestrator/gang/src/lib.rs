//! Links between the ranks of a gang.
