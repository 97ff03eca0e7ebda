"""Who may use a gallery, and who did: tokens and the audit log."""
