install(FILES needle.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME needle)
install(FILES needle.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh reads the first folder under /usr, and every zsh reads the second under /usr/local.
foreach(folder vendor-completions site-functions)
  install(FILES needle.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder} RENAME _needle)
endforeach()
