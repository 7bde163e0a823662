# The npm package, and the playground as one file.
set(package ${PROJECT_BINARY_DIR}/package)

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(engine ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(engine PRIVATE needle_ndl)
set_target_properties(engine PROPERTIES SUFFIX .mjs RUNTIME_OUTPUT_DIRECTORY ${package})

# If the module cannot be loaded, Emscripten also rejects a promise that nobody else can reach.
file(CONFIGURE OUTPUT quiet.js CONTENT "if (typeof readyPromise == 'object') readyPromise.catch(() => {});\n")
target_link_options(engine PRIVATE --pre-js=${CMAKE_CURRENT_BINARY_DIR}/quiet.js)

set(functions cancel conversation_free conversation_new free model_describe model_embed model_load next reset start undo)
list(TRANSFORM functions PREPEND _ndl_)
list(JOIN functions , functions)
target_link_options(
  engine PRIVATE --no-entry -Wl,--strip-debug -sENVIRONMENT=web,worker,node -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0
  -sEXPORTED_FUNCTIONS=${functions},_aligned_alloc,_malloc,_free -sEXPORTED_RUNTIME_METHODS=HEAPU8)

configure_file(package/package.json.in ${package}/package.json @ONLY)
configure_file(package/types.d.ts ${package}/index.d.mts COPYONLY)
foreach(file package/index.mjs package/native.mjs package/README.md ${PROJECT_SOURCE_DIR}/LICENSE)
  configure_file(${file} ${package}/ COPYONLY)
endforeach()
file(COPY ${NEEDLE_LICENSES} DESTINATION ${package} REGEX "lib(boost|cli11|csv|md|spdlog)" EXCLUDE) # which it lacks

find_package(Python3 REQUIRED)
set(page ${PROJECT_BINARY_DIR}/playground/index.html)
set(bundler ${PROJECT_SOURCE_DIR}/scripts/bundle_playground.py)
add_custom_command(
  OUTPUT ${page}
  COMMAND Python3::Interpreter ${bundler} ${package} ${page}
  DEPENDS engine ${bundler} ${package}/index.mjs ${package}/native.mjs playground/index.html playground/playground.css
          playground/playground.mjs ../demo/gen3/demo.cact ../demo/tools.json)
add_custom_target(playground ALL DEPENDS ${page})
