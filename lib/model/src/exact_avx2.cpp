// Under another name, no function of this copy of Eigen can be linked in place of the portable one.
#define Eigen EigenAvx2  // NOLINT(readability-identifier-naming)

#include "exact-inl.h"

namespace needle::model::exact {

constinit const Kernels kWithAvx2{multiply, attend};

}  // namespace needle::model::exact
