__version__ = "2.10.0+wsesim"  # the newest SDK that wsesim follows
