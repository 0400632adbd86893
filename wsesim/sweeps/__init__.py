"""Running one program at many points, each only once. Start reading at api.py."""
