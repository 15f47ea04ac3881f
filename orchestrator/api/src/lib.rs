//! The REST API's wire types and its client.
