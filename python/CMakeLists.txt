# Makes build/python/convopt: links to the sources, and to the libraries that they load.
set(package ${PROJECT_BINARY_DIR}/python/convopt)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/convopt
     convopt/*.py convopt/py.typed convopt/jax convopt/torch)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/convopt/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../lib/libconvopt.so.0 ${package}/libconvopt.so.0 SYMBOLIC)
file(CREATE_LINK ../../lib/libconvopt-xla.so ${package}/libconvopt-xla.so SYMBOLIC)
