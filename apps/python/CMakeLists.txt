# What the wheel holds besides the package's Python. pyproject.toml installs only this component.
set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS ndl LIBRARY DESTINATION ndl ${wheel} NAMELINK_SKIP RUNTIME DESTINATION ndl ${wheel}
        ARCHIVE DESTINATION ${SKBUILD_NULL_DIR} ${wheel})

# The program goes on the PATH as it is, so that it starts without Python. The vendor's older
# package may replace that `needle`, so `python -m ndl` has a copy of its own.
install(TARGETS needle DESTINATION ${SKBUILD_SCRIPTS_DIR} ${wheel})
install(TARGETS needle DESTINATION ndl ${wheel})

if(NEEDLE_BUNDLE)
  install(DIRECTORY ${NEEDLE_LICENSES} DESTINATION ndl ${wheel})
endif()
