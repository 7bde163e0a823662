#pragma once

#include "fields.h"
#include "needle/chat/messages.h"
