// Under another name, no function of this copy of Eigen can be linked in place of the portable one.
#undef Eigen
#define Eigen EigenTrainAvx512  // NOLINT(readability-identifier-naming)

#include "dense/routines-inl.h"

namespace needle::train {

constinit const Routines kAvx512Routines = kCompiledRoutines;

}  // namespace needle::train
