#pragma once

#include "dense/workers.h"
#include "needle/formats/geometry.h"
#include "network/pack.h"

namespace needle::train {

// What every step of the network needs.
//
// Each step is a class whose forward() keeps what its backward() will need. A name that starts with
// d_ is the loss's gradient with respect to that value. A step for the rest of some examples is
// given the same step for their prefix, whose backward() must come last.
struct Context {
  const Geometry& g;
  Index window;          // a token sees so many recent positions, and all of the prefix; 0 is all
  const Matrix& angles;  // for each position, the rotary cosines and then the sines
  Workers& workers;
  const Pack& pack;
};

}  // namespace needle::train
