"""Many files to samples: input discovery, mask matching, manifests and identities."""
