"""Real writers, readers and servers for testing lakemirror, and a runner for its command line."""

import os

# No AWS client in this process or its children may look for credentials on the network.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
