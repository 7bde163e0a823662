needle_library(eval breakdown.cpp cases.cpp divergence.cpp evaluation.cpp scoring.cpp)
target_link_libraries(needle_eval PUBLIC needle::chat)
