"""What a copy moves: from the host's arrays to the PEs' memory or to wavelets, and back."""
