// Written by `./x fit`. A rate that is not here has its starting value.
