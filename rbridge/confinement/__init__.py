"""Have the kernel keep someone else's code away from the user's files and from the network.

On Linux, `launcher` and what it imports run in a process of their own, without the rest of rbridge.
So they, and this file, import only from the standard library.
"""

# Where the launcher finds its limits, as JSON.
LIMITS_VARIABLE = "RBRIDGE_LIMITS"
# It stands in a confined process's output wherever that tried to reach the network.
NETWORK_MARK = "\x1enetwork\x1e"
