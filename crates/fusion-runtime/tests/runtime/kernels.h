#ifndef BIAS
#define BIAS 0
#endif
