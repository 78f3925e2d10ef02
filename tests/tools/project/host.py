import ctypes
import sys

library = ctypes.CDLL("./libbug.so")
library.use_block(sys.argv[1:] == ["bug"])
if sys.argv[1:] == ["leak"]:
    library.leak_block(24)
